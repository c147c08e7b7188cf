//go:build !mujoco

package main

import "log"

func main() {
	log.Fatal("this example needs MuJoCo: install Debian's libmujoco-dev, then go run -tags mujoco ./examples/mujoco")
}
