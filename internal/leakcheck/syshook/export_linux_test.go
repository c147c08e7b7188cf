//go:build amd64 || arm64

package syshook

const MostFromOneStack = mostFromOneStack

func ClearForgotten() { forgottenDescriptors.list, forgottenDescriptors.byStack = nil, nil }
