package wait

// OffThread is for a release to return, in place of waiting for long itself. The
// closer then calls finish, as the rest of the release, on a goroutine that is no
// scope's thread, and takes its error for the release's. It must be returned as it
// is, not wrapped. Whoever else calls such a release passes its error to [Finish].
func OffThread(finish func() error) error { return unfinished(finish) }

type unfinished func() error

func (unfinished) Error() string { return "the rest of the release was never run" }

// Rest returns the function that a release gave to OffThread, or nil if err is an
// ordinary error.
func Rest(err error) func() error {
	finish, _ := err.(unfinished) //nolint:errorlint // it is never wrapped
	return finish
}

// Finish runs the rest of a release that has returned err, if there is any, and
// returns the release's error.
func Finish(err error) error {
	finish := Rest(err)
	switch {
	case finish == nil:
		return err
	case CurrentThread() == nil:
		return finish()
	}
	return Each(1, 1, func(int) error { return finish() })
}
