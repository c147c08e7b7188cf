package syshook

// This architecture has none of the older calls.

var legacyOpeners []int

func addLegacyHooks(*[512]hook) {}
