package wiretest

import (
	"fmt"
	"reflect"

	"example.com/hopfeed/blocks"
)

// Difference names a place where two batches differ, or returns "". An empty list equals a nil one.
func Difference(want, got *blocks.Batch) string {
	return difference("Batch", reflect.ValueOf(*want), reflect.ValueOf(*got))
}

func difference(path string, want, got reflect.Value) string {
	switch want.Kind() {
	case reflect.Struct:
		for i := range want.NumField() {
			if field := want.Type().Field(i); field.IsExported() {
				if where := difference(path+"."+field.Name, want.Field(i), got.Field(i)); where != "" {
					return where
				}
			}
		}
	case reflect.Slice:
		if want.Len() != got.Len() {
			return fmt.Sprintf("%s has %d entries, not %d", path, got.Len(), want.Len())
		}
		if want.Len() == 0 || reflect.DeepEqual(want.Interface(), got.Interface()) {
			return ""
		}
		for i := range want.Len() {
			if where := difference(fmt.Sprintf("%s[%d]", path, i), want.Index(i), got.Index(i)); where != "" {
				return where
			}
		}
	default:
		if !want.Equal(got) {
			return fmt.Sprintf("%s is %v, not %v", path, got, want)
		}
	}
	return ""
}
