package syshook

const MostFromOneStack = mostFromOneStack

func ClearForgotten() { forgottenDescriptors.list, forgottenDescriptors.byStack = nil, nil }
