package npy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrArchive is the error of Parse for an .npz archive.
var ErrArchive = errors.New("it is an .npz archive, which cannot be mapped; use shm.Load, which reads a copy")

// A Member is the .npy file of one array in an .npz archive.
type Member struct {
	Header
	Name string
	Size int64     // is the length of the whole member, as the archive claims it
	Data io.Reader // is at the start of the data; it checks the checksum at the end of the member
}

// OpenMember finds an array in an archive. Its name may be empty if there is no other.
func OpenMember(archive io.ReaderAt, size int64, name string) (*Member, error) {
	z, err := zip.NewReader(archive, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // No name is used as a path.
		return nil, Damaged(err)
	}
	f, err := findMember(z, name)
	if err != nil {
		return nil, err
	}
	// Deflate shrinks nothing by more than 1,032 times.
	most := min(f.CompressedSize64, uint64(size))
	if f.Method != zip.Store {
		most *= 1032
	}
	const encrypted = 1
	r, err := f.Open() // Closing it would only recycle the decompressor.
	switch {
	case errors.Is(err, zip.ErrAlgorithm), f.Flags&encrypted != 0:
		return nil, errors.New("it is encrypted, or compressed as NumPy does not; unpack it, or write it again with numpy.savez")
	case err != nil:
		return nil, Damaged(err)
	case f.UncompressedSize64 > most:
		return nil, Damaged(fmt.Errorf("%q claims %d bytes, more than it could hold", f.Name, f.UncompressedSize64))
	}
	start, err := io.ReadAll(io.LimitReader(r, MaxHeader))
	if err != nil {
		return nil, Damaged(err)
	}
	h, err := Parse(start)
	if errors.Is(err, ErrArchive) {
		err = errors.New("it is another archive; unpack that first")
	}
	if err != nil {
		return nil, fmt.Errorf("member %q: %w", f.Name, err)
	}
	return &Member{h, f.Name, int64(f.UncompressedSize64), io.MultiReader(bytes.NewReader(start[h.Offset:]), r)}, nil
}

// Damaged describes an error from reading an archive.
func Damaged(cause error) error {
	return fmt.Errorf("the archive is damaged or cut short: %w; copy it again, or write it again with numpy.savez", cause)
}

// findMember takes a name as numpy.load does: with its ".npy" or without.
func findMember(z *zip.Reader, name string) (*zip.File, error) {
	var names []string
	arrays := map[string]*zip.File{} // Of two with one name, the later holds, as in Python.
	for _, f := range z.File {
		// The Finder adds a file of attributes for each of the user's.
		key, isArray := strings.CutSuffix(f.Name, ".npy")
		if !isArray || strings.HasPrefix(key, "__MACOSX/") {
			continue
		}
		if arrays[key] == nil {
			names = append(names, key)
		}
		arrays[key] = f
	}
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	for _, key := range []string{name, strings.TrimSuffix(name, ".npy")} {
		if f := arrays[key]; f != nil && (name != "" || len(names) == 1) {
			return f, nil
		}
	}
	const most = 20
	list := fmt.Sprintf("%.80q", names[:min(len(names), most)])
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	switch {
	case len(names) == 0:
		return nil, errors.New("the archive holds no .npy file; write it with numpy.savez")
	case name == "":
		return nil, fmt.Errorf("the archive holds %d arrays; choose one of %s with the option shm.Member", len(names), list)
	}
	return nil, fmt.Errorf("the archive has no array %q; choose one of %s", name, list)
}
