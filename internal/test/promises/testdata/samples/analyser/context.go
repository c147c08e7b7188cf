package samples

// static void engine_title(char *title) {}
import "C"

func _(title string) {
	// Here is a sample.
}
