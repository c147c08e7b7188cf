package main

import "testing"

func TestPrintReport(*testing.T) { main() }
