//go:build cgo && linux

// Liveleak is a service whose memory climbs while its Go heap stays flat. It sends
// itself requests, of which one in ten makes its C library leak, and serves the
// pages that find the line:
//
//	TENURE_PROFILE_RATE=524288 go run ./examples/liveleak
//	curl localhost:6060/debug/leaks/watch
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/tenure/tenure/examples/liveleak/codec"
	"github.com/tenure/tenure/lifecycle"
	_ "github.com/tenure/tenure/lifecycle/ctrace" // This lets the pages see the C heap.
	"github.com/tenure/tenure/lifecycle/leakhttp"
)

func main() {
	port := flag.Int("port", 6060, "the port to serve on, at 127.0.0.1")
	duration := flag.Duration("for", 5*time.Minute, "how long to run; each minute loses about 100 MB")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	ctx, cancel := context.WithTimeout(ctx, *duration)
	err := lifecycle.Run("service", func(s *lifecycle.Scope) error {
		url, err := serve(s, *port)
		if err != nil {
			return err
		}
		fmt.Printf("see %s/debug/leaks/\n", url)
		return sendImages(ctx, url)
	})
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "liveleak:", err)
		os.Exit(1)
	}
}

// serve starts a server that s owns, and returns its address.
func serve(s *lifecycle.Scope, port int) (url string, _ error) {
	codec.Load()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /brightness", brightness)
	mux.Handle("/debug/leaks/", &leakhttp.Handler{Scopes: []*lifecycle.Scope{s}})

	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: mux, ReadTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // It ends when the scope closes the server.
	_, err = s.Add("server", server)
	return "http://" + listener.Addr().String(), err
}

func brightness(w http.ResponseWriter, r *http.Request) {
	image, _ := io.ReadAll(io.LimitReader(r.Body, codec.ImageSize)) // A failed upload is a short image.
	mean, err := codec.Brightness(image)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	fmt.Fprintln(w, mean)
}

// sendImages stands in for the service's users, with a thousand requests a second.
func sendImages(ctx context.Context, url string) error {
	defer http.DefaultClient.CloseIdleConnections()
	image := make([]byte, codec.ImageSize)
	for n, began := 1, time.Now(); ctx.Err() == nil; n++ {
		size := len(image)
		if n%10 == 0 {
			size /= 2
		}
		reply, err := http.Post(url+"/brightness", "image/x-raw", bytes.NewReader(image[:size]))
		if err != nil {
			return err
		}
		_, _ = io.Copy(io.Discard, reply.Body) // Reading it all lets the connection be used again.
		if err := reply.Body.Close(); err != nil {
			return err
		}
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Millisecond)))
	}
	return nil
}
