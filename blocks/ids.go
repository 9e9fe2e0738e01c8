package blocks

import "strconv"

// IDs lists nodes by the user's own ids: Ints, or Text for a node type with text ids. At most
// one of the two has entries.
type IDs struct {
	Ints []int64
	Text []string
}

// Len returns the number of ids.
func (ids IDs) Len() int { return len(ids.Ints) + len(ids.Text) }

// Quote returns id i as a message shows it: a number, or quoted text.
func (ids IDs) Quote(i int) string {
	if len(ids.Text) > 0 {
		return strconv.Quote(ids.Text[i])
	}
	return strconv.FormatInt(ids.Ints[i], 10)
}

// Slice returns the ids from low up to high, without a copy.
func (ids IDs) Slice(low, high int) IDs {
	if len(ids.Text) > 0 {
		return IDs{Text: ids.Text[low:high]}
	}
	return IDs{Ints: ids.Ints[low:high]}
}

// Append adds id i of from.
func (ids *IDs) Append(from IDs, i int) {
	if len(from.Text) > 0 {
		ids.Text = append(ids.Text, from.Text[i])
	} else {
		ids.Ints = append(ids.Ints, from.Ints[i])
	}
}

// Clear empties the list and keeps its memory.
func (ids *IDs) Clear() { ids.Ints, ids.Text = ids.Ints[:0], ids.Text[:0] }
