package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
)

// Scheme starts every address.
const Scheme = "s3://"

// maxListed bounds the objects of one listing.
const maxListed = 4 << 20

// ErrChanged says that an object is not the version that was expected.
var ErrChanged = errors.New("the object has been changed meanwhile")

// IsAddress reports whether a path is in a bucket.
func IsAddress(path string) bool { return strings.HasPrefix(path, Scheme) }

// Join adds to an address as path.Join does, and so also cleans it.
func Join(address string, names ...string) string {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(address, Scheme), "/")
	return Scheme + bucket + strings.TrimSuffix(path.Join("/", key, path.Join(names...)), "/")
}

// Object is one version of an object. Reading it fails once another has taken its place.
type Object struct {
	Address string
	Size    int64
	ETag    string
}

// place is an address, taken apart, and the client that reaches it.
type place struct {
	*client
	bucket, key string
}

// at calls work with the place of an address, and explains its error.
func at(ctx context.Context, address string, work func(place) error) (err error) {
	var p place
	p.bucket, p.key, _ = strings.Cut(strings.TrimPrefix(address, Scheme), "/")
	if strings.ContainsAny(p.bucket, ":@") {
		return errors.New("an address is s3://BUCKET/PATH; set the server in AWS_ENDPOINT_URL, and the keys in AWS's other variables")
	}
	if p.client, err = connect(ctx); err == nil {
		err = work(p)
	}
	if err == nil {
		return nil
	}
	switch reply, _ := errors.AsType[minio.ErrorResponse](err); {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case reply.Code == minio.NoSuchBucket:
		err = fmt.Errorf("%s has no bucket %q", p.EndpointURL(), p.bucket)
	case reply.Code == minio.NoSuchKey:
		err = fs.ErrNotExist
	case reply.StatusCode == http.StatusPreconditionFailed, reply.Code == "ConditionalRequestConflict":
		err = ErrChanged
	case reply.StatusCode == http.StatusForbidden && p.anonymous:
		err = fmt.Errorf("%w (no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE)", err)
	}
	return &fs.PathError{Op: "object", Path: address, Err: err}
}

// Stat returns the version that is at an address now.
func Stat(ctx context.Context, address string) (Object, error) {
	o := Object{Address: Join(address)}
	err := at(ctx, o.Address, func(p place) error {
		if p.key == "" {
			return fs.ErrNotExist
		}
		info, err := p.StatObject(ctx, p.bucket, p.key, minio.StatObjectOptions{})
		if status := minio.ToErrorResponse(err).StatusCode; status == http.StatusForbidden || status == http.StatusBadRequest {
			_, reason := p.readRange(ctx, "", make([]byte, 1), 0) // only a reply to GET says why
			err = cmp.Or(reason, err)
		}
		o.Size, o.ETag = info.Size, info.ETag
		return err
	})
	return o, err
}

// List returns the objects whose addresses start with prefix, which has at least the slash after
// the bucket. It leaves out the empty ones that some tools write to mark folders.
func List(ctx context.Context, prefix string) (objects []Object, err error) {
	err = at(ctx, prefix, func(p place) error {
		for info := range p.ListObjectsIter(ctx, p.bucket, minio.ListObjectsOptions{Prefix: p.key, Recursive: true}) {
			switch {
			case info.Err != nil:
				return info.Err
			case len(objects) == maxListed:
				return fmt.Errorf("more than %d objects start so; name a folder further down", maxListed)
			case !strings.HasSuffix(info.Key, "/") && !strings.HasSuffix(info.Key, "_$folder$"):
				objects = append(objects, Object{Scheme + p.bucket + "/" + info.Key, info.Size, info.ETag})
			}
		}
		return ctx.Err() // which ends a listing without a word
	})
	return objects, err
}

// IsFolder reports whether any object lies under an address.
func IsFolder(ctx context.Context, address string) (found bool, err error) {
	err = at(ctx, Join(address)+"/", func(p place) error {
		for info := range p.ListObjectsIter(ctx, p.bucket, minio.ListObjectsOptions{Prefix: p.key, Recursive: true, MaxKeys: 1}) {
			found = info.Err == nil
			return info.Err
		}
		return ctx.Err()
	})
	return found, err
}

// Remove deletes an object, if there is one.
func Remove(ctx context.Context, address string) error {
	return at(ctx, address, func(p place) error { return p.RemoveObject(ctx, p.bucket, p.key, minio.RemoveObjectOptions{}) })
}
