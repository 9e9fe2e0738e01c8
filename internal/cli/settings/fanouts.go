package settings

import (
	"fmt"
	"strconv"
	"strings"

	"example.com/hopfeed/sampler"
)

// Fanouts is a flag such as 15,10,5. Given twice, the second replaces the first.
type Fanouts []int

// UnmarshalText takes null for every neighbour, as a request does.
func (f *Fanouts) UnmarshalText(list []byte) error {
	*f = Fanouts{}
	if len(list) == 0 {
		return nil
	}
	for text := range strings.SplitSeq(string(list), ",") {
		text = strings.TrimSpace(text)
		k, err := strconv.Atoi(text)
		if text == "null" {
			k = sampler.All
		} else if err != nil {
			return fmt.Errorf("the fan-out %q is not a whole number", text)
		}
		*f = append(*f, k)
	}
	return nil
}
