// The README's samples are whole files, and need only a folder to be in.
package main
