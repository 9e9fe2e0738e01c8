package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/dataset/npy"
	"example.com/hopfeed/internal/net/wire"
)

// readIDs takes ids as they are, or the name of one file of them.
func readIDs(words ...string) (ids blocks.IDs, err error) {
	if len(words) == 1 && slices.Contains([]string{".npy", ".json", ".npz", ".txt", ".csv", ".tsv", ".parquet"}, extension(words[0])) {
		if ids, err = readIDFile(words[0]); err != nil {
			err = fmt.Errorf("--ids %s: %w", words[0], err)
		}
		return ids, err
	}
	for _, word := range words {
		word = strings.TrimSpace(word)
		id, err := strconv.ParseInt(word, 10, 64)
		if err != nil || strconv.FormatInt(id, 10) != word {
			return blocks.IDs{Text: words}, nil
		}
		ids.Ints = append(ids.Ints, id)
	}
	return ids, nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func readIDFile(path string) (ids blocks.IDs, err error) {
	if extension(path) == ".json" {
		text, err := os.ReadFile(path)
		if err == nil {
			err = wire.Unmarshal(wire.JSON, text, &ids)
		}
		return ids, err
	}
	if extension(path) != ".npy" {
		return ids, errors.New("a file of ids must be a .npy array or a .json list")
	}
	array, err := npy.Read(path)
	if err != nil {
		return ids, err
	}
	if array.DType.IsFloat() || array.DType == blocks.Bool || array.Width() != 1 {
		return ids, fmt.Errorf("ids must be a list of integers, not %s of shape %v", array.DType, array.Shape)
	}
	if array, err = wire.Convert(array, blocks.Int64); err == nil {
		ids.Ints, err = blocks.View[int64](array)
	}
	return ids, err
}

func writeIDFile(path string, ids blocks.IDs) error {
	switch {
	case extension(path) == ".json":
		return os.WriteFile(path, wire.Marshal(wire.JSON, ids), 0o666)
	case len(ids.Text) > 0:
		return fmt.Errorf("--ids-to %s: these ids are text, so name a .json file", path)
	}
	return npy.Write(path, blocks.TensorOf(ids.Ints))
}

func needIntegers(ids blocks.IDs) error {
	if len(ids.Text) > 0 {
		return errors.New("--ids: a host table has integer ids only")
	}
	return nil
}
