package syshook

// addLegacyHooks has nothing to add, since this architecture has none of the older calls.
func addLegacyHooks(*[512]hook) {}
