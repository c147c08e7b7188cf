// Package lifecycle gives every native resource one owner, a [Scope], and
// proves in tests that nothing is left behind.
//
// Go's collector sees a small wrapper, not the descriptor, mapping or process
// behind it, so it frees them late or never. Closing a scope releases what it
// owns, newest first, before Close returns. Nothing here uses a finalizer.
//
//	scope := lifecycle.NewScope("run")
//	defer scope.Close()
//
// # Handing things over
//
// [Scope.Add] and [Scope.Defer] take anything that can be closed. [Acquire] and
// [Own] take a value such as a C pointer, and return a [Ref] that keeps it from
// being used after its release. [Scope.Run] and [Scope.Build] wrap a function
// in a child scope. Packages mmap, arena, shm and proc make resources that
// already belong to a scope.
//
// For bindings, [Part] guards a pointer into something that is owned, [HandOver]
// records that C has given an object to a parent, and [TryOwn] and [Ref.Peek]
// serve a library with one lock. Package scoped has C strings and their kin.
//
// # The Close contract
//
// These rules hold for every type in this module that has a Close method.
//
//  1. Reverse order. A scope releases its entries newest first, unless
//     [DependsOn] or [Unordered] says otherwise.
//  2. Exactly once. Later calls of Close return nil.
//  3. Done means done. A Close that meets one in progress waits for it, unless
//     it would wait for itself.
//  4. Everything runs. An error, panic or Goexit in one release stops no other.
//  5. Handing over always hands over. A refused resource is released at once.
//  6. Nothing is freed under a user. A release waits for [Ref.Use].
//  7. A deadline escalates; it never skips. See [Scope.Shutdown].
//  8. Closed entries cost nothing. The scope forgets them.
//
// The file docs/close-contract.md gives them in full, with the deadlocks that
// remain the caller's to avoid.
//
// # Finding leaks
//
// [AssertNoLeaks] on the first line of a test fails it if it leaves a scope, a
// descriptor, a mapping, a process or shared memory behind. [VerifyTestMain] does so for
// a whole package, and [StartCheck] for any program. [AssertNoGrowth] and
// [CheckGrowth] find what piles up with each call. A blank import of package
// ctrace adds C stacks, the C heap, C threads and cgo handles. [Watch] is for a
// program that is serving. The tenure command checks any module with no edits.
//
// With tracing on, each entry records its creation stack, errors say who closed or
// holds a thing, and memory that has been given back stays unreadable for a while.
// Tracing is on in test binaries (under -bench, only while a check runs) and off
// elsewhere. TENURE_TRACE=1 or 0 overrides that.
package lifecycle
