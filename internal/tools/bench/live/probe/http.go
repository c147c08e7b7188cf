package main

// #include <stdlib.h>
import "C"

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/lifecycle"
)

// A turn is one whole watch. A longer one takes the same looks, and so costs less.
const (
	httpTurn         = 10 * time.Second
	clients, waiting = 32, 200
)

// serveHTTP has busy clients and idle connections on the loopback interface.
func serveHTTP(serve func(turn func() int)) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: http.HandlerFunc(handle)}
	go server.Serve(listener) //nolint:errcheck // It ends with the process.
	var conns []net.Conn
	for range clients + waiting {
		conns = append(conns, must(net.Dial("tcp", listener.Addr().String())))
	}
	serve(func() int {
		var requests atomic.Int64
		var over atomic.Bool
		var running sync.WaitGroup
		for _, conn := range conns[:clients] {
			running.Go(func() {
				for replies := bufio.NewReader(conn); !over.Load(); requests.Add(1) {
					request(conn, replies)
				}
			})
		}
		if setting != "watch" {
			time.Sleep(httpTurn)
		} else if report := must(lifecycle.Watch(context.Background(), httpTurn)); !report.Clean() {
			log.Print("a false alarm: ", report)
		}
		over.Store(true)
		running.Wait()
		return int(requests.Load())
	})
}

// request does as little as it can, so that most of the time is the server's.
func request(conn net.Conn, replies *bufio.Reader) {
	must(io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
	must(replies.ReadSlice('}'))
}

// handle uses a scope, the C heap and Go's.
func handle(w http.ResponseWriter, r *http.Request) {
	check(lifecycle.Run("request", func(s *lifecycle.Scope) error {
		block := C.malloc(4 << 10)
		must(s.Defer("block", func() error { C.free(block); return nil }))
		return json.NewEncoder(w).Encode(map[string]string{"path": r.URL.Path})
	}))
}
