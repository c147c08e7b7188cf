package runtime

// TenureLastWords says whose memory an address was, in parts that are empty if that is not known.
// It is called on the system stack or in a signal handler, so it must not allocate or block.
var TenureLastWords func(address uintptr) [6]string

// tenureExplainFault adds a line to the report of a crash.
func tenureExplainFault(sig uint32, address uintptr) {
	if sig != _SIGSEGV || TenureLastWords == nil {
		return
	}
	if parts := TenureLastWords(address); parts[0] != "" {
		print("tenure: ")
		for _, part := range parts {
			print(part)
		}
		print("\n")
	}
}
