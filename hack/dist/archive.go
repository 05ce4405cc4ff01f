package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"time"
)

// epoch is the time of every file, so that the same source gives the same bytes.
var epoch = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// entry is a file, a symbolic link, or a folder if its name ends in a slash.
type entry struct {
	name, link string
	mode       int64
	data       []byte
}

func writeTar(to io.Writer, entries ...entry) error {
	archive := tar.NewWriter(to)
	for _, e := range entries {
		header := &tar.Header{Name: e.name, Linkname: e.link, Mode: e.mode, Size: int64(len(e.data)), ModTime: epoch}
		if e.link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}

func tarGzip(level int, entries ...entry) ([]byte, error) {
	var out bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&out, level)
	if err != nil {
		return nil, err
	}
	if err := writeTar(compressor, entries...); err != nil {
		return nil, err
	}
	err = compressor.Close()
	return out.Bytes(), err
}
