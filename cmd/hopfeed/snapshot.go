package main

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/base/progress"
	"example.com/hopfeed/internal/dataset/build"
	"example.com/hopfeed/internal/dataset/format"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/internal/net/cluster"
)

type snapshotCommand struct {
	liveServers
	Dir     string `arg:"" help:"The folder to create."`
	Version *int64 `placeholder:"N" help:"The version to write; the latest unless given."`
	Force   bool   `help:"Replace a data set that is already there."`
}

func (c *snapshotCommand) Run(ctx context.Context) error {
	return c.use(ctx, func(servers *cluster.Cluster) error {
		folder, err := build.Create(ctx, c.Dir, build.Options{Replace: c.Force, Progress: progress.New(os.Stderr)})
		if err != nil {
			return withForceHint(err)
		}
		defer folder.Close()
		s := &snapshot{folder: folder, written: map[string]format.File{}}
		g, err := servers.Types(ctx, c.Version)
		for part := 0; err == nil && part < g.Parts(); part++ {
			if s.lacks(part) {
				path := "/snapshot" + cluster.VersionQuery(new(g.Version()))
				err = servers.Do(ctx, &cluster.Call{Part: part, Method: "GET", Path: path, Reply: s.receive, Timeout: longCall})
			}
		}
		if err == nil {
			err = s.commit()
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was written", err)
		}
		_, err = fmt.Printf("wrote version %d to %s\n", g.Version(), summary.Printable(c.Dir))
		return err
	})
}

// snapshot joins the archives of some servers, each of which has the columns of its own parts.
type snapshot struct {
	folder   *build.Folder
	manifest *format.Manifest       // of the first archive
	listed   []format.File          // by all the manifests; those that a server lacks may have no checksum
	written  map[string]format.File // by path
	broken   error                  // what left a file half written
}

func (s *snapshot) lacks(part int) bool {
	return s.manifest == nil || slices.ContainsFunc(s.manifest.Files(), func(file format.File) bool {
		_, written := s.written[file.Path]
		return file.Part() == part && !written
	})
}

// receive writes the files of an archive that are new.
func (s *snapshot) receive(body io.Reader, _ int64) error {
	for archive := tar.NewReader(body); s.broken == nil; {
		entry, err := archive.Next()
		if err != nil {
			return fmt.Errorf("the server's archive ends before its manifest: %w", err)
		}
		switch _, written := s.written[entry.Name]; {
		case entry.Name == format.ManifestName:
			return s.addManifest(archive)
		case !filepath.IsLocal(entry.Name):
			return fault.New(fault.Corrupt, "the server's archive has the path %.100q", entry.Name)
		case !written && entry.Typeflag == tar.TypeReg:
			task, file := s.folder.Progress.Start(entry.Name, 0), s.folder.NewFile(entry.Name)
			if _, s.broken = io.Copy(file, archive); s.broken == nil {
				s.written[entry.Name], s.broken = file.Finish()
			}
			task.End()
		}
	}
	return s.broken
}

func (s *snapshot) addManifest(text io.Reader) error {
	m := new(format.Manifest)
	if err := json.NewDecoder(text).Decode(m); err != nil {
		return fault.New(fault.Corrupt, "the server's manifest: %w", err)
	}
	s.manifest, s.listed = cmp.Or(s.manifest, m), append(s.listed, m.Files()...)
	return nil
}

// commit checks the files, and so also the servers against each other, and completes the manifest.
func (s *snapshot) commit() error {
	for _, file := range s.listed {
		if got := s.written[file.Path]; got != file && (file.Checksum != "" || got.Path == "" || got.Size != file.Size) {
			return fault.New(fault.Corrupt, "%s is missing, or differs from what a server's manifest says", file.Path)
		}
	}
	var columns []format.Column
	for _, t := range s.manifest.NodeTypes {
		columns = append(columns, t.Columns...)
	}
	for _, t := range s.manifest.EdgeTypes {
		columns = append(columns, t.Columns...)
	}
	for _, c := range columns {
		for part, file := range c.Parts {
			c.Parts[part].Checksum = s.written[file.Path].Checksum
		}
	}
	return s.folder.Commit(s.manifest)
}
