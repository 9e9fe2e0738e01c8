// Package test checks whole clusters of real processes against one graph in process.
package test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/dataset/generate"
	"example.com/hopfeed/loader"
	"example.com/hopfeed/source"
	"example.com/hopfeed/test/harness"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// richGraph has every kind of column and split.
func richGraph(t *testing.T, options generate.Options) string {
	options.Nodes, options.Degree, options.Features = 600, 8, 4
	options.Weights, options.Times, options.Links = true, true, true
	return harness.Generate(t, options)
}

func open(t *testing.T, dir string) *source.Source {
	t.Helper()
	src, err := source.Open(dir, source.Options{})
	check(t, err)
	t.Cleanup(func() { check(t, src.Close()) })
	return src
}

func connect(t *testing.T, url string, options client.Options) *source.Source {
	t.Helper()
	src, err := client.Connect(t.Context(), url, options)
	check(t, err)
	t.Cleanup(func() { check(t, src.Close()) })
	return src
}

// digest covers every exported field of a batch. It takes an empty slice and nil for the same.
func digest(value any) uint64 {
	hash := xxh3.New()
	describe(hash, reflect.Indirect(reflect.ValueOf(value)))
	return hash.Sum64()
}

func describe(out io.Writer, v reflect.Value) {
	if tensor, ok := reflect.TypeAssert[blocks.Tensor](v); ok && tensor.Absent() {
		return // it may keep the memory of an earlier batch
	}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				describe(out, value)
			}
		}
	case reflect.Slice:
		fmt.Fprint(out, v.Len(), "[")
		if kind := v.Type().Elem().Kind(); kind > reflect.Int && kind <= reflect.Float64 {
			_ = binary.Write(out, binary.LittleEndian, v.Interface())
			return
		}
		for i := range v.Len() {
			describe(out, v.Index(i))
		}
	default:
		fmt.Fprint(out, v.Interface(), ";")
	}
}

// digests returns those of one epoch's batches, and calls step after each.
func digests(ctx context.Context, l *loader.Loader, epoch int, step func()) (all []uint64, err error) {
	for batch, err := range l.Batches(ctx, epoch) {
		if err != nil {
			return all, err
		}
		all = append(all, digest(batch))
		batch.Release()
		step()
	}
	return all, nil
}

func newLoader(t *testing.T, src loader.Source, options loader.Options) *loader.Loader {
	t.Helper()
	l, err := loader.New(src, options)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

// epochs returns the digests of the first count epochs.
func epochs(t *testing.T, src loader.Source, options loader.Options, count int) (all [][]uint64) {
	t.Helper()
	l := newLoader(t, src, options)
	for epoch := range count {
		batches, err := digests(t.Context(), l, epoch, func() {})
		check(t, err)
		if len(batches) < 2 || len(slices.Compact(slices.Clone(batches))) != len(batches) {
			t.Fatalf("epoch %d has the digests %x, which can show no difference", epoch, batches)
		}
		all = append(all, batches)
	}
	check(t, l.Close())
	return all
}
