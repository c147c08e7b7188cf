package main

import (
	"path"
	"strings"
)

// A module is a public one, with what is known of its tests.
type module struct {
	path, version string

	leaks    map[string][]string // holds the kinds and lines that both forms require of a test
	clean    []string            // run beside those in the short form
	alsoLeak []string            // are the other tests that the full form must blame
	mayLeak  []string            // are those that it may blame, because they leak only if they lose a race
	flags    []string            // are for the full form

	timedFlags []string // choose tests that pass and take a few seconds
	dropEnv    []string // is added to the environment while calls are dropped
}

func (m module) String() string { return path.Base(m.path) + "@" + m.version }

// unoptimised saves most of the time that a large C library takes to compile.
var unoptimised = []string{"CGO_CFLAGS=-O0 -g"}

var (
	leaky   = []module{bbolt, fsnotify, sqlite}
	mutated = []module{mmap, lumberjack, websocket, zstd}
	timed   = []module{bbolt, fsnotify, sqlite, websocket}

	mmap       = module{path: "github.com/edsrzf/mmap-go", version: "v1.2.0"}
	lumberjack = module{path: "gopkg.in/natefinch/lumberjack.v2", version: "v2.2.1"}
	websocket  = module{path: "github.com/gorilla/websocket", version: "v1.5.3"}
	zstd       = module{path: "github.com/DataDog/zstd", version: "v1.5.7", dropEnv: unoptimised}
)

var bbolt = module{
	path: "go.etcd.io/bbolt", version: "v1.5.1",
	leaks: map[string][]string{
		"TestTx_Rollback": {"descriptor db.go:239", "mapping bolt_unix.go:57"},
	},
	clean: strings.Fields(`
		TestOpen TestOpen_ErrNotExists TestOpen_ErrInvalid TestOpen_FileTooSmall TestDB_Update TestDB_Update_Panic
		TestDB_View_Panic TestDB_Batch TestTx_Check_ReadOnly TestTx_Commit_ErrTxClosed TestTx_Rollback_ErrTxClosed
		TestTx_Cursor TestTx_CreateBucket TestTx_DeleteBucket TestTx_OnCommit TestTx_OnCommit_Rollback
		TestTx_CopyFile_Error_Meta TestTx_CopyFile_Error_Normal TestCursor_Seek TestCursor_Delete`),
	alsoLeak:   []string{"TestTx_CopyFile"},
	flags:      []string{"-short", "-timeout=30m"},
	timedFlags: []string{"-short", "-run=^TestCursor_|^TestTx_(C|D|F|O|Roll)"},
}

var fsnotify = module{
	path: "github.com/fsnotify/fsnotify", version: "v1.10.1",
	leaks: map[string][]string{
		"TestAdd":    {"descriptor backend_inotify.go:150", "goroutine backend_inotify.go:165", "goroutine helpers_test.go:423"},
		"TestRemove": {"descriptor backend_inotify.go:150", "goroutine backend_inotify.go:165"},
	},
	clean: strings.Fields(`
		TestEventString TestOpHas TestWatchList TestWatchMultipleWrite TestWatchRemoveOpenFd TestInotifyDeleteOpenFile`),
	alsoLeak:   []string{"TestClose", "TestNewWatcher", "TestRemoveState"},
	timedFlags: []string{"-run=^Test(Watch|Remove|Rename|Close|NewWatcher|InotifyDelete)"},
}

var sqlite = module{
	path: "github.com/mattn/go-sqlite3", version: "v1.14.55",
	leaks: map[string][]string{
		"TestReadonly": {"descriptor sqlite3.go:1861", "goroutine sqlite3_test.go:205", "goroutine sqlite3_test.go:211"},
		"TestBoolean":  {"descriptor sqlite3.go:1861"},
	},
	clean: strings.Fields(`
		TestOpen TestOpenNoCreate TestForeignKeys TestRecursiveTriggers TestClose TestInsert TestUpsert TestUpdate
		TestDelete TestBooleanRoundtrip TestTimestamp TestTransaction TestWAL TestExecer TestQueryer
		TestFunctionRegistration TestAggregatorRegistration TestCollationRegistration TestAuthorizer TestCorruptDbErrors`),
	alsoLeak: []string{
		"TestDateTimeLocal", "TestDeferredForeignKey", "TestFloat32", "TestNull", "TestSetFileControlInt", "TestStmtReadonly",
		noTest, // Four tests lose a statement, and with it the connection, when a callback panics.
	},
	mayLeak:    []string{"TestRowsContextCancelDuringStep"},
	timedFlags: []string{"-skip=Stress|Cancel"},
}
