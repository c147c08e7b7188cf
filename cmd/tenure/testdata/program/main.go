// The first argument says how the program ends.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
)

var kept *os.File

func drop() {
	os.Open("main.go")                // descriptor
	f, _ := os.CreateTemp("", "left") // temp-file
	f.Close()
}

func main() {
	kept, _ = os.Open("go.mod") // held
	if os.Args[1] != "clean" {
		drop()
	}
	fmt.Fprintln(os.Stderr, "arguments:", os.Args[1:])
	switch os.Args[1] {
	case "exit":
		io.Copy(os.Stdout, os.Stdin)
		os.Exit(7)
	case "deadlock":
		<-make(chan int)
	case "close":
		os.Stderr.Close()
		kept, _ = os.Create("data")
	case "handle":
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		fmt.Println("ready")
		<-ctx.Done()
		stop()
		fmt.Println("handled")
	case "wait":
		_, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		stop()
		fmt.Println("ready")
		io.Copy(io.Discard, os.Stdin)
	}
}
