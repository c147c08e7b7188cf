package main

import "math"

const (
	width, height = 600, 400
	track         = 300 // is the row of the cart's middle
	scale         = width / (2 * maxPosition)
)

// render draws the scene, which Python gets as a uint8 array of shape (400, 600, 3).
func (c *cartPole) render(struct{}) ([][width][3]uint8, error) {
	frame := make([][width][3]uint8, height)
	sin, cos := math.Sincos(c.Angle)
	for row := range frame {
		for column := range frame[row] {
			right, up := float64(column-width/2)-scale*c.Position, float64(track-row)
			along, across := right*sin+up*cos, right*cos-up*sin
			switch {
			case along >= 0 && along <= 2*halfLength*scale && math.Abs(across) <= 5:
				frame[row][column] = [3]uint8{200, 150, 100}
			case row != track && (math.Abs(right) > 25 || math.Abs(up) > 15):
				frame[row][column] = [3]uint8{255, 255, 255}
			}
		}
	}
	return frame, nil
}
