package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/internal/cli/settings"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

type tableCommand struct {
	List       tableList       `cmd:"" help:"List this machine's host tables, and with --at the others too."`
	Info       tableInfo       `cmd:"" help:"Describe a table."`
	Get        tableGet        `cmd:"" help:"Print rows as JSON."`
	Load       tableLoad       `cmd:"" help:"Write rows from .npy files, into a new table if there is none."`
	Remove     tableRemove     `cmd:"" aliases:"drop" help:"Remove a host table or with --at any other, or with --ids some of its rows."`
	Export     tableExport     `cmd:"" help:"Write rows to a .npy file."`
	Checkpoint tableCheckpoint `cmd:"" help:"Save a table with its optimizer's state; needs --at."`
	Restore    tableRestore    `cmd:"" help:"Make a table from a checkpoint, on any import and any number of parts; needs --at."`
}

// tablePlace says where a command's table is.
type tablePlace struct {
	At      string   `placeholder:"URL|DIR" help:"A server, or a data set with --state. Without it, the table is a host table, in this machine's shared memory."`
	State   string   `placeholder:"DIR" help:"The state folder of servers that are not running."`
	Mutable []string `placeholder:"COLUMN" help:"With --state: the columns that they served as mutable."`

	settings.Access `group:"With a URL"`

	mayStartState bool // the command makes tables, so a missing state folder is no mistake
}

// use calls onSource with the source that --at names, or without one calls onHost.
func (p *tablePlace) use(ctx context.Context, onHost func() error, onSource func(*source.Source) error) error {
	switch folder := p.At != "" && !client.IsURL(p.At); {
	case folder && p.State == "":
		return fmt.Errorf("--at %s is not a URL such as http://127.0.0.1:7070; a data set's folder needs --state", p.At)
	case !folder && (p.State != "" || len(p.Mutable) > 0):
		return errors.New("--state and --mutable go with --at DIR, a data set's folder")
	case p.At == "" && onHost == nil:
		return errors.New("this needs --at, a server's URL or a data set's folder")
	case p.At == "":
		return onHost()
	}
	if _, err := os.Stat(p.State); err != nil && p.State != "" && !p.mayStartState {
		return fmt.Errorf("--state: %w", err)
	}
	options, err := p.Options()
	if err != nil {
		return err
	}
	options.Tables = table.Options{State: p.State, Mutable: p.Mutable}
	src, err := client.Open(ctx, p.At, options)
	if err != nil {
		return err
	}
	return errors.Join(onSource(src), src.Close())
}

// withHost returns a function that calls work with an open host table.
func withHost(name string, work func(*table.Host) error) func() error {
	return func() error {
		h, err := table.OpenHost(name)
		if err != nil {
			return fmt.Errorf("%w; for a server's table, add --at URL", err)
		}
		return errors.Join(work(h), h.Close())
	}
}

type tableGet struct {
	Name string   `arg:"" help:"The table, or with --at a column."`
	IDs  []string `name:"ids" required:"" placeholder:"ID" help:"The ids, or one .npy or .json file of them."`
	tablePlace
}

func (c *tableGet) Run(ctx context.Context) error {
	ids, err := readIDs(c.IDs...)
	if err != nil {
		return err
	}
	return c.use(ctx, withHost(c.Name, func(h *table.Host) (err error) {
		var entries struct {
			Found  []bool         `json:"found"`
			Fields blocks.Columns `json:"fields"`
		}
		entries.Fields, entries.Found, err = h.Get(ids.Ints)
		if err := cmp.Or(needIntegers(ids), err); err != nil {
			return err
		}
		return printMessage(&entries)
	}), func(src *source.Source) error {
		rows, err := src.Pull(ctx, table.Pull{Table: c.Name, IDs: ids})
		if err != nil {
			return err
		}
		return printMessage(rows.Tensor)
	})
}

type tableRemove struct {
	Name string   `arg:"" help:"The table."`
	IDs  []string `name:"ids" placeholder:"ID" help:"Remove only these rows: the ids, or one .npy or .json file of them."`
	tablePlace
}

func (c *tableRemove) Run(ctx context.Context, parsed *kong.Context) error {
	if !cli.Given(parsed, "ids") { // an empty one, as from an unset variable, must not remove everything
		return c.use(ctx, func() error { return table.RemoveHost(c.Name) }, func(src *source.Source) error { return src.DropTable(ctx, c.Name) })
	}
	ids, err := readIDs(c.IDs...)
	if err != nil {
		return err
	}
	return c.use(ctx, withHost(c.Name, func(h *table.Host) error {
		return cmp.Or(needIntegers(ids), h.Delete(ids.Ints))
	}), func(src *source.Source) error {
		_, err := src.Push(ctx, table.Push{Table: c.Name, Op: table.Delete, IDs: ids})
		return err
	})
}

type tableCheckpoint struct {
	Name string `arg:"" help:"The table or mutable column."`
	File string `arg:"" help:"The checkpoint."`
	tablePlace
}

func (c *tableCheckpoint) Run(ctx context.Context) error {
	return c.use(ctx, nil, func(src *source.Source) error { return src.Checkpoint(ctx, c.Name, c.File) })
}

type tableRestore tableCheckpoint

func (c *tableRestore) Run(ctx context.Context) error {
	c.mayStartState = true
	return c.use(ctx, nil, func(src *source.Source) error {
		restored, err := src.RestoreAndCount(ctx, c.Name, c.File)
		if err != nil {
			return err
		}
		fmt.Printf("rows restored: %d\n", restored.Rows)
		if restored.Dropped > 0 {
			fmt.Printf("ids dropped from the data set since the checkpoint: %d (rows left out: %d)\n", restored.Dropped, restored.Dropped-restored.Kept)
		}
		return nil
	})
}
