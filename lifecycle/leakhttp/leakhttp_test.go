package leakhttp_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenure/tenure/internal/test/testenv"
	"github.com/tenure/tenure/lifecycle"
	"github.com/tenure/tenure/lifecycle/leakhttp"
)

// These tests run without ctrace. Those of examples/liveleak run with it.

func TestMain(m *testing.M) { lifecycle.VerifyTestMain(m) }

func get(h http.Handler, target string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
	return reply
}

func TestLinksOfTheIndexWorkUnderAnyPrefix(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	h, mux := &leakhttp.Handler{MaxWatch: time.Millisecond}, http.NewServeMux()
	mux.Handle("/", h)
	mux.Handle("/debug/watch/", h)
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", h))
	for _, prefix := range []string{"/", "/debug/watch/", "/stripped/"} {
		statuses := map[string]int{}
		for _, link := range regexp.MustCompile(`href="(.*?)"`).FindAllStringSubmatch(get(mux, prefix).Body.String(), -1) {
			statuses[link[1]] = get(mux, prefix+link[1]).Code
		}
		assert.Equal(t, map[string]int{"memory": 200, "watch": 200, "scopes": 200, "heap": 501}, statuses, prefix)
	}
}

func TestNothingIsRegistered(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	for _, path := range []string{"/", "/debug/pprof/", "/debug/vars", "/debug/leaks/"} {
		assert.Equal(t, http.StatusNotFound, get(http.DefaultServeMux, path).Code, path)
	}
}

func TestBadRequestGetsItsCauseAndRemedy(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	h := new(leakhttp.Handler)
	for _, seconds := range []string{"", "0", "-1", "601", "NaN", "Inf", "1e400", "soon", "<b>"} {
		reply := get(h, "/watch?seconds="+url.QueryEscape(seconds))
		assert.Equal(t, http.StatusBadRequest, reply.Code, seconds)
		assert.Contains(t, reply.Body.String(), "give a number above 0 and up to 600")
		assert.Equal(t, "text/plain; charset=utf-8", reply.Header().Get("Content-Type"))
	}
	noProfile := `lacks import _ "github.com/tenure/tenure/lifecycle/ctrace"`
	if runtime.GOOS != "linux" {
		noProfile = "needs Linux"
	}
	for target, text := range map[string]string{
		"/watch?seconds=1;x": "cannot be read", "/watch?format=xml": "give json", "/scopes?format=xml": "give json", "/heap?seconds=1": "-base", "/goroutine": `no page "goroutine"`,
		"/heap": noProfile, "/memory": "note: the C heap was not measured",
		"/scopes": "list the roots in the Handler's Scopes",
	} {
		assert.Contains(t, get(h, target).Body.String(), text, target)
	}
	assert.Contains(t, get((*leakhttp.Handler)(nil), "/").Body.String(), "Handler is nil")

	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/watch", nil))
	assert.Equal(t, http.StatusMethodNotAllowed, reply.Code)
}

func TestNamesStayText(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	const name = "<script>\x1b[2J\nforged"
	s := lifecycle.NewTestScope(t)
	s.Child(name)
	h := &leakhttp.Handler{Scopes: []*lifecycle.Scope{nil, s}}
	reply := get(h, "/scopes")
	assert.Contains(t, reply.Body.String(), `"<script>\x1b[2J\nforged"/`)
	assert.Equal(t, "text/plain; charset=utf-8", reply.Header().Get("Content-Type"))
	assert.Equal(t, "nosniff", reply.Header().Get("X-Content-Type-Options"))

	var trees []lifecycle.Snapshot
	require.NoError(t, json.Unmarshal(get(h, "/scopes?format=json").Body.Bytes(), &trees))
	require.Len(t, trees, 1)
	assert.Equal(t, name, trees[0].Entries[0].Name)
}

// A slowClient holds up the writing of its reply.
type slowClient struct {
	*httptest.ResponseRecorder
	writing chan<- bool
	release <-chan bool
}

func (c slowClient) Write(p []byte) (int, error) {
	c.writing <- true
	<-c.release
	return c.ResponseRecorder.Write(p)
}

func TestRequestsAtOnceAreBounded(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	h := &leakhttp.Handler{MaxWatch: time.Millisecond}
	writing, release := make(chan bool), make(chan bool)
	var clients sync.WaitGroup
	for _, target := range []string{"/watch", "/", "/memory", "/scopes", "/"} {
		clients.Go(func() {
			h.ServeHTTP(slowClient{httptest.NewRecorder(), writing, release}, httptest.NewRequest(http.MethodGet, target, nil))
		})
		testenv.Recv(t, writing)
	}
	assert.Equal(t, []int{429, 429}, []int{get(h, "/watch").Code, get(h, "/memory").Code})
	close(release)
	clients.Wait()
	assert.Equal(t, []int{200, 200}, []int{get(h, "/watch").Code, get(h, "/memory").Code})
}

func TestWatchEndsWithItsRequest(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	reply := httptest.NewRecorder()
	testenv.Check(testenv.Recv(t, testenv.Go(func() error {
		new(leakhttp.Handler).ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, "/watch?seconds=600", nil))
		return nil
	})))
	assert.Contains(t, reply.Body.String(), "the watch was cut short")
}

func TestWatchOutlastsTheWriteTimeoutOfItsServer(t *testing.T) {
	lifecycle.AssertNoLeaks(t)
	server := httptest.NewUnstartedServer(new(leakhttp.Handler))
	server.Config.WriteTimeout = time.Millisecond
	server.Start()
	defer server.Close()
	reply, err := server.Client().Get(server.URL + "/watch?seconds=0.02&format=json")
	require.NoError(t, err)
	defer reply.Body.Close()
	var report lifecycle.Report
	require.NoError(t, json.Unmarshal(testenv.Must(io.ReadAll(reply.Body)), &report))
	assert.Equal(t, 1, report.Version)
}
