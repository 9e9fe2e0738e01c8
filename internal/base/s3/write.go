package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"

	"github.com/minio/minio-go/v7"
)

const (
	leastPart  = 16 << 20
	mostParts  = 10_000
	partsAhead = 4
)

// Upload copies a file to an object, which appears whole or not at all. The store checks each
// part against its MD5 sum. If sent is not nil, it is told of each run of bytes.
func Upload(ctx context.Context, path, address string, sent func(bytes int64)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	options := minio.PutObjectOptions{
		SendContentMd5: true, DisableContentSha256: true,
		PartSize: uint64(max(leastPart, info.Size()/mostParts+1)), ConcurrentStreamParts: true, NumThreads: partsAhead,
	}
	if sent != nil {
		options.Progress = counter(sent)
	}
	return at(ctx, Join(address), func(p place) error {
		_, err := p.Client.PutObject(ctx, p.bucket, p.key, io.NewSectionReader(file, 0, info.Size()), info.Size(), options)
		return err
	})
}

// counter is how the library reports progress.
type counter func(bytes int64)

func (c counter) Read(p []byte) (int, error) {
	c(int64(len(p)))
	return len(p), nil
}

// Swap writes a small object in place of the version old, or of nothing if that has no ETag. It
// fails with ErrChanged if another writer came first, on the stores that can tell.
func Swap(ctx context.Context, old Object, data []byte) error {
	options := minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true, DisableMultipart: true}
	if old.ETag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(old.ETag)
	}
	err := at(ctx, old.Address, func(p place) error {
		_, err := p.Client.PutObject(ctx, p.bucket, p.key, bytes.NewReader(data), int64(len(data)), options)
		return err
	})
	if errors.Is(err, ErrChanged) { // maybe by this very call, in a try whose reply was lost
		if now, _, failed := ReadSmall(ctx, old.Address); failed == nil && bytes.Equal(now, data) {
			return nil
		}
	}
	return err
}

// WriteThroughFile calls write with a path on this machine: the given one, or a temporary one whose
// file then becomes the object.
func WriteThroughFile(ctx context.Context, address string, write func(path string) error) error {
	if !IsAddress(address) {
		return write(address)
	}
	return withTemporary(address, func(path string) error {
		if err := write(path); err != nil {
			return err
		}
		return Upload(ctx, path, address, nil)
	})
}
