package setup

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"
)

var server *httptest.Server

func TestMain(m *testing.M) {
	server = httptest.NewServer(http.NotFoundHandler())
	os.Open("go.mod") // The end of the process releases it.
	removed, _ := os.MkdirTemp("", "removed")
	left, _ := os.MkdirTemp("", "left") // temp-file
	defer os.Remove(left)
	code := m.Run()
	server.Close()
	os.Remove(removed)
	os.Exit(code)
}

func init() {
	os.CreateTemp("", "init") // temp-file
}

func TestKeepAlive(t *testing.T) {
	response, _ := http.Get(server.URL)
	io.Copy(io.Discard, response.Body)
	response.Body.Close()
}

func TestBody(t *testing.T) {
	http.Get(server.URL)
}

func Example() {
	syscall.Dup(0) // descriptor
	fmt.Println("ran")
	// Output: ran
}
