package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"

	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/proc"
)

const viewerVar = "EPISODES_VIEWER"

// viewerCommand returns cat. Where there is none, as on Windows, this program plays it.
func viewerCommand() (*exec.Cmd, error) {
	if cmd := exec.Command("cat"); cmd.Err == nil {
		return cmd, nil
	}
	self, err := os.Executable()
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), viewerVar+"=1")
	return cmd, err
}

// echoIfAsked makes this process a viewer, if it was started as one.
func echoIfAsked() {
	if os.Getenv(viewerVar) != "" {
		_, _ = io.Copy(os.Stdout, os.Stdin) // Either way the episode is over.
		os.Exit(0)
	}
}

// startViewer starts a child that acknowledges each frame by its checksum.
func startViewer(s *lifecycle.Scope) (show func(frame []byte) error, err error) {
	cmd, err := viewerCommand()
	if err != nil {
		return nil, err
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	_, err = proc.Start(s, cmd) // takes over the pipes, even if it fails
	if err := errors.Join(inErr, outErr, err); err != nil {
		return nil, err
	}
	sent, echoed := make([]byte, 4), make([]byte, 4)
	return func(frame []byte) error {
		binary.LittleEndian.PutUint32(sent, crc32.ChecksumIEEE(frame))
		if _, err := in.Write(sent); err != nil {
			return err
		}
		if _, err := io.ReadFull(out, echoed); err != nil {
			return err
		}
		if !bytes.Equal(sent, echoed) {
			return fmt.Errorf("the viewer answered %x to %x", echoed, sent)
		}
		return nil
	}, nil
}
