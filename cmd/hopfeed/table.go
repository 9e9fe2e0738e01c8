package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/alecthomas/kong"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/client"
	"example.com/hopfeed/internal/bytesize"
	"example.com/hopfeed/internal/wire"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

type tableCommand struct {
	List       tableList       `cmd:"" help:"List this machine's host tables, and with --at the others too."`
	Info       tableInfo       `cmd:"" help:"Describe a table."`
	Get        tableGet        `cmd:"" help:"Print rows as JSON."`
	Load       tableLoad       `cmd:"" help:"Write rows from .npy files, into a new table if there is none."`
	Remove     tableRemove     `cmd:"" help:"Remove a table, or with --ids some of its rows."`
	Export     tableExport     `cmd:"" help:"Write rows to a .npy file."`
	Checkpoint tableCheckpoint `cmd:"" help:"Save a table with its optimizer's state."`
	Restore    tableRestore    `cmd:"" help:"Make a table from a checkpoint, on any number of parts."`
}

// tablePlace says where a command's table is.
type tablePlace struct {
	At      string   `placeholder:"URL|DIR" help:"A server, or a data set with --state. Without it, the table is a host table."`
	State   string   `placeholder:"DIR" help:"The state folder of servers that are not running."`
	Mutable []string `placeholder:"COLUMN" help:"With --state: the columns that they served as mutable."`
}

// use calls shared with the source that --at names, or without one calls host.
func (p *tablePlace) use(ctx context.Context, host func() error, shared func(*source.Source) error) error {
	switch folder := p.At != "" && !client.IsURL(p.At); {
	case folder && p.State == "":
		return fmt.Errorf("--at %s is not a URL such as http://127.0.0.1:7070; a data set's folder needs --state", p.At)
	case !folder && (p.State != "" || len(p.Mutable) > 0):
		return errors.New("--state and --mutable go with --at DIR, a data set's folder")
	case p.At == "" && host == nil:
		return errors.New("this needs --at, a server's URL or a data set's folder")
	case p.At == "":
		return host()
	}
	src, err := client.Open(ctx, p.At, client.Options{Tables: source.TableOptions{Options: table.Options{State: p.State}, Mutable: p.Mutable}})
	if err != nil {
		return err
	}
	return errors.Join(shared(src), src.Close())
}

// onHost returns a function that calls work with an open host table.
func onHost(name string, work func(*table.Host) error) func() error {
	return func() error {
		h, err := table.OpenHost(name)
		if err != nil {
			return fmt.Errorf("%w; for a server's table, add --at URL", err)
		}
		return errors.Join(work(h), h.Close())
	}
}

func printMessage(message any) error {
	_, err := fmt.Printf("%s\n", strings.TrimSpace(string(wire.Marshal(wire.JSON, message))))
	return err
}

type tableList struct {
	tablePlace
	JSON bool `help:"Print JSON, for programs."`
}

func (c *tableList) Run(ctx context.Context) error {
	var all struct {
		Tables []table.Info     `json:"tables"`
		Hosts  []table.HostInfo `json:"host_tables"`
	}
	err := c.use(ctx, func() error { return nil }, func(src *source.Source) (err error) {
		all.Tables, err = src.Tables(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if all.Hosts, err = table.ListHosts(); c.JSON {
		return errors.Join(printMessage(&all), err)
	}
	return errors.Join(printTables(all.Tables, all.Hosts), err)
}

func printTables(tables []table.Info, hosts []table.HostInfo) error {
	if len(tables)+len(hosts) == 0 {
		_, err := fmt.Println("no tables")
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "name\tkind\trows\tmemory\tkept\teach row")
	for _, t := range tables {
		kept, row := "in memory only", fmt.Sprintf("%s%v", t.DType, t.Shape)
		if t.Durable {
			kept = "on disk"
		}
		if t.Optimizer != nil {
			row += fmt.Sprintf(", %s at lr %v, step %d", t.Optimizer.Name, t.Optimizer.LR, t.Step)
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\t%s\t%s\n", printable(t.Name), t.Kind, t.Stored, bytesize.Size(t.Bytes), kept, row)
	}
	for _, h := range hosts {
		var fields []string
		for _, f := range h.Fields {
			fields = append(fields, fmt.Sprintf("%s %s%v", printable(f.Name), f.DType, f.Shape))
		}
		fmt.Fprintf(out, "%s\thost\t%d\t%s\tin shared memory\t%s\n", h.Name, h.Entries, bytesize.Size(h.Bytes), strings.Join(fields, ", "))
	}
	return out.Flush()
}

// printable quotes a name that a terminal would not show as it is.
func printable(name string) string {
	if quoted := fmt.Sprintf("%q", name); quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

type tableInfo struct {
	Name string `arg:"" help:"The table."`
	tablePlace
	JSON bool `help:"Print JSON with the whole spec, for programs."`
}

func (c *tableInfo) Run(ctx context.Context) error {
	return c.use(ctx, onHost(c.Name, func(h *table.Host) error {
		info, err := h.Info()
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printMessage(&info)
		}
		return printTables(nil, []table.HostInfo{info})
	}), func(src *source.Source) error {
		info, err := src.Table(ctx, c.Name)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printMessage(&info)
		}
		return errors.Join(printTables([]table.Info{info}, nil), printWorkers(&info))
	})
}

func printWorkers(info *table.Info) error {
	if info.Sync == nil {
		return nil
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "\na step takes %d gradients of %d\n", info.Sync.Workers-info.Sync.Backup, info.Sync.Workers)
	fmt.Fprintln(out, "worker\taccepted\tdropped\tmissed\tlate on average\tleft")
	for i, w := range info.Workers {
		late := float64(max(1, w.Dropped))
		fmt.Fprintf(out, "%d\t%d\t%d\t%d\t%.1f steps, %.3f s\t%t\n", i, w.Accepted, w.Dropped, w.Missed, float64(w.LateSteps)/late, w.LateSeconds/late, w.Left)
	}
	return out.Flush()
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
	return c.use(ctx, onHost(c.Name, func(h *table.Host) (err error) {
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
	whole := true // an empty --ids, as from an unset variable, must not remove everything
	for _, step := range parsed.Path {
		whole = whole && (step.Flag == nil || step.Flag.Name != "ids")
	}
	if whole {
		return c.use(ctx, func() error { return table.RemoveHost(c.Name) }, func(src *source.Source) error { return src.DropTable(ctx, c.Name) })
	}
	ids, err := readIDs(c.IDs...)
	if err != nil {
		return err
	}
	return c.use(ctx, onHost(c.Name, func(h *table.Host) error {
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
	return c.use(ctx, nil, func(src *source.Source) error { return src.Restore(ctx, c.Name, c.File) })
}
