// Package race tells whether the program was built with -race, which changes how it uses memory.
package race
