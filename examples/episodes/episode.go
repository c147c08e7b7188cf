package main

import (
	"errors"
	"io"

	"github.com/tenure/tenure/arena"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/mmap"
	"github.com/tenure/tenure/shm"
)

const (
	steps         = 100
	side          = 84 // of the frame, in pixels
	assetsPerGame = 4
)

type episode struct {
	number      int
	assets      []string
	forgetClose bool
	halfway     func() error // called when the episode holds the most
}

func (e episode) play(run *lifecycle.Scope) (err error) {
	world := run.Child("world")
	if !e.forgetClose {
		defer world.CloseInto(&err)
	}
	var textures []*mmap.Mapping
	for i := range min(assetsPerGame, len(e.assets)) {
		m, err := mmap.Open(world, e.assets[(e.number*assetsPerGame+i)%len(e.assets)])
		if err != nil {
			return err
		}
		textures = append(textures, m)
	}
	frame, err := shm.NewArray[uint8](world, shm.Shape{side, side, 3}, shm.Name("frame"))
	if err != nil {
		return err
	}

	return world.Run("episode", func(s *lifecycle.Scope) error {
		scratch, err := arena.New(s)
		if err != nil {
			return err
		}
		show, err := startViewer(s)
		if err != nil {
			return err
		}
		for step := range steps {
			if err := draw(frame, textures[step%len(textures)], scratch, step); err != nil {
				return err
			}
			if err := show(frame.Data()); err != nil {
				return err
			}
			if step == steps/2 {
				err = e.halfway()
			}
			if err := errors.Join(err, scratch.Reset()); err != nil {
				return err
			}
		}
		return nil
	})
}

// draw shades a strip of a texture into one row of the frame.
func draw(frame *shm.Array[uint8], texture *mmap.Mapping, scratch *arena.Arena, step int) error {
	row, err := frame.View(step % side)
	if err != nil {
		return err
	}
	strip, err := arena.Slice[uint8](scratch, len(row))
	if err != nil {
		return err
	}
	if _, err := texture.ReadAt(strip, int64(step)); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for i, texel := range strip {
		row[i] = texel/2 + uint8(step)
	}
	return nil
}
