package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
)

// claimFolder makes sure that the runs in the folder are of this design, so none are mixed up.
func (s *study) claimFolder() error {
	if s.Fingerprint = s.src.Graph().Fingerprint(); s.OwnPart {
		s.Assignment = s.src.Graph().Assignment()
	}
	if err := os.MkdirAll(filepath.Join(s.Out, "runs"), 0o755); err != nil {
		return err
	}
	var earlier design
	path := filepath.Join(s.Out, "design.json")
	switch err := readJSON(path, &earlier); {
	case errors.Is(err, fs.ErrNotExist):
		return writeJSON(path, s.design)
	case err == nil && !reflect.DeepEqual(earlier, s.design):
		return fmt.Errorf("%s holds a study of other data or settings (see %s); choose another --out", s.Out, path)
	default:
		return err
	}
}

// load returns a result for every case, and the indexes of those to run, or to repeat.
func (s *study) load() (results []result, missing []int, err error) {
	for seed := range uint64(s.Seeds) {
		for _, straggler := range s.Stragglers {
			for _, backup := range s.Backups {
				r := result{trial: trial{straggler, backup, s.Seed + seed}}
				switch err := readJSON(s.pathOf(r.trial), &r); {
				case errors.Is(err, fs.ErrNotExist), err == nil && r.Overhead > s.MaxOverhead:
					r, missing = result{trial: r.trial}, append(missing, len(results))
				case err != nil:
					return nil, nil, err
				}
				results = append(results, r)
			}
		}
	}
	return results, missing, nil
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// writeJSON leaves no half of a file for the next command to read.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".partial", text, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}
