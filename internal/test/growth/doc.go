// Package growth tests growth checks where they need C, or workers, or both.
package growth
