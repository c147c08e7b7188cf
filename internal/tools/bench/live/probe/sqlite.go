//go:build sqlite

package main

/*
#cgo LDFLAGS: -lsqlite3
#include <sqlite3.h>
#include <stdlib.h>
*/
import "C"

import (
	"fmt"
	"log"
	"unsafe"
)

// The database is in memory and nothing lies between Go and SQLite, so that the share of
// malloc is as large as it gets.
func init() {
	inserting := func(rows int, insert func(database, int)) workload {
		return func(serve func(func() int)) {
			db := openDatabase()
			defer db.close()
			serve(func() int {
				db.exec("DELETE FROM events")
				insert(db, rows)
				return rows
			})
		}
	}
	workloads["sqlite"] = inserting(5000, database.insertPrepared)
	workloads["sqlite-text"] = inserting(2000, database.insertAsText)
	fillers["sqlite"] = func(measure func()) {
		db := openDatabase()
		defer db.close()
		db.exec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 250000) INSERT INTO events (name, value) SELECT i, zeroblob(900) FROM n")
		measure()
	}
}

type database struct{ db *C.sqlite3 }

func openDatabase() (d database) {
	name := C.CString(":memory:")
	defer C.free(unsafe.Pointer(name))
	var db *C.sqlite3
	expect(C.SQLITE_OK, C.sqlite3_open(name, &db))
	d.db = db
	d.exec("CREATE TABLE events (id INTEGER PRIMARY KEY, name TEXT, value); CREATE INDEX by_name ON events (name)")
	return d
}

func (d database) close() { expect(C.SQLITE_OK, C.sqlite3_close(d.db)) }

func (d database) exec(sql string) {
	text := C.CString(sql)
	defer C.free(unsafe.Pointer(text))
	expect(C.SQLITE_OK, C.sqlite3_exec(d.db, text, nil, nil, nil))
}

// insertPrepared binds each row to one statement.
func (d database) insertPrepared(rows int) {
	d.exec("BEGIN")
	text := C.CString("INSERT INTO events (name, value) VALUES (?, ?)")
	defer C.free(unsafe.Pointer(text))
	var statement *C.sqlite3_stmt
	expect(C.SQLITE_OK, C.sqlite3_prepare_v2(d.db, text, -1, &statement, nil))
	for i := range rows {
		expect(C.SQLITE_OK, C.sqlite3_bind_text(statement, 1, C.CString(fmt.Sprint("event ", i)), -1, C.sqlite3_destructor_type(C.free)))
		expect(C.SQLITE_OK, C.sqlite3_bind_int(statement, 2, C.int(i)))
		expect(C.SQLITE_DONE, C.sqlite3_step(statement))
		expect(C.SQLITE_OK, C.sqlite3_reset(statement))
	}
	expect(C.SQLITE_OK, C.sqlite3_finalize(statement))
	d.exec("COMMIT")
}

// insertAsText has SQLite compile a statement for each row, which allocates far more.
func (d database) insertAsText(rows int) {
	d.exec("BEGIN")
	for i := range rows {
		d.exec(fmt.Sprintf("INSERT INTO events (name, value) VALUES ('event %d', %d)", i, i))
	}
	d.exec("COMMIT")
}

func expect(want, got C.int) {
	if got != want {
		log.Panic("SQLite: ", C.GoString(C.sqlite3_errstr(got)))
	}
}
