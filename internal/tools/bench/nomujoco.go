//go:build !mujoco

package main

import "errors"

const mujocoTag = ""

func needsMuJoCo() (result, error) { return result{}, errors.New("needs -tags mujoco") }

var stepMuJoCo, stepBareMuJoCo side = needsMuJoCo, needsMuJoCo
