package summary

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

func countOf(rows, removed int64) string {
	if removed == 0 {
		return humanize.Comma(rows)
	}
	return fmt.Sprintf("%s (%s of them removed)", humanize.Comma(rows), humanize.Comma(removed))
}

// String lays the summary out for a person.
func (s *Summary) String() string {
	var b strings.Builder
	for _, t := range s.NodeTypes {
		fmt.Fprintf(&b, "%s: %s", Title("nodes", t.Name), countOf(t.Count, t.Removed))
		if t.TextIDs {
			b.WriteString(", with text ids")
		}
		if s.Parts > 1 {
			fmt.Fprintf(&b, ", in parts of %s", strings.Trim(fmt.Sprint(t.PartSizes), "[]"))
		}
		b.WriteString("\n")
		writeData(&b, t.Columns, t.Splits)
	}
	for _, t := range s.EdgeTypes {
		fmt.Fprintf(&b, "%s: %s", Title("edges", t.Name), countOf(t.Count, t.Removed))
		switch {
		case t.Undirected:
			b.WriteString(", undirected")
		case t.ReverseOf != "":
			b.WriteString(", the reverse of " + Printable(t.ReverseOf))
		}
		b.WriteString("\n")
		writeData(&b, t.Columns, t.Splits)
		if t.InDegrees != nil {
			t.InDegrees.write(&b)
		}
	}
	if s.Parts > 1 {
		fmt.Fprintf(&b, "parts: %d\nassignment: %s\n", s.Parts, Printable(s.Assignment))
	}
	fmt.Fprintf(&b, "fingerprint: %s\n", Printable(s.Fingerprint))
	return b.String()
}

// Title returns "nodes" or "edges", followed by the name of the type if it has one.
func Title(kind, typeName string) string { return strings.TrimSpace(kind + " " + Printable(typeName)) }

// Printable returns a user's text as it is, or quoted if a terminal might act on it.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) || r == '\uFFFD' }) {
		return strconv.Quote(text)
	}
	return text
}

func writeData(b *strings.Builder, columns []Column, splits []Split) {
	const shown = 8
	for _, c := range columns {
		fmt.Fprintf(b, "  column %s: %s", Printable(c.Name), c.DType)
		if len(c.Shape) > 0 {
			fmt.Fprint(b, " ", c.Shape)
		}
		if e := c.Encoding; e != nil {
			fmt.Fprintf(b, ", stored as %s in %s; error %.2g rms, %.2g at most (%.2g%% of a feature's range)",
				e.Name, humanize.IBytes(uint64(e.Bytes)), e.Error.RMS, e.Error.Max, 100*e.Error.OfRange)
		} else if c.bytes >= 1<<20 { // a smaller one matters to nobody's memory
			fmt.Fprint(b, ", ", humanize.IBytes(uint64(c.bytes)))
		}
		if c.Kind != "" {
			fmt.Fprint(b, ", ", Printable(string(c.Kind)))
		}
		if len(c.Classes) > 0 {
			fmt.Fprintf(b, ", %s classes:", humanize.Comma(int64(len(c.Classes))))
		}
		for _, class := range c.Classes[:min(shown, len(c.Classes))] {
			fmt.Fprintf(b, " %.30q", class)
		}
		if len(c.Classes) > shown {
			b.WriteString(" ...")
		}
		b.WriteString("\n")
	}
	for _, s := range splits {
		fmt.Fprintf(b, "  split %s: %s", Printable(s.Name), humanize.Comma(int64(s.Count)))
		if s.Time != nil {
			b.WriteString(", with times")
		}
		for _, label := range s.Labels {
			b.WriteString(", label " + Printable(label.Name))
		}
		b.WriteString("\n")
	}
}

func (d *Degrees) write(b *strings.Builder) {
	const width = 40
	fmt.Fprintf(b, "  in-degree: mean %.1f, max %s\n", d.Mean, humanize.Comma(int64(d.Max)))
	most := int64(1)
	for _, bin := range d.Histogram {
		most = max(most, bin.Nodes)
	}
	for _, bin := range d.Histogram {
		label := strconv.FormatUint(bin.Low, 10)
		if bin.High > bin.Low {
			label += "-" + strconv.FormatUint(bin.High, 10)
		}
		bar := strings.Repeat("#", int((width*bin.Nodes+most-1)/most))
		b.WriteString(strings.TrimRight(fmt.Sprintf("  %15s %13s %s", label, humanize.Comma(bin.Nodes), bar), " ") + "\n")
	}
}
