package retrysql

import (
	"reflect"
	"runtime"
	"strings"
)

// The package imports no driver or library, so it reads their values by reflection.

// field returns the named field of v, or the zero Value if it has none.
func field(v reflect.Value, name string) (found reflect.Value) {
	if v.Kind() == reflect.Struct {
		if f, ok := v.Type().FieldByName(name); ok {
			found, _ = v.FieldByIndexErr(f.Index) // zero behind a nil embedded pointer
		}
	}
	return found
}

// stringField returns the named field of v, or "" if that is no string.
func stringField(v reflect.Value, name string) string {
	if f := field(v, name); f.Kind() == reflect.String {
		return f.String()
	}
	return ""
}

// resultOf calls a method that takes nothing and has one result. For any other
// Value it returns nil.
func resultOf(method reflect.Value) any {
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return nil
	}
	return method.Call(nil)[0].Interface()
}

// isMethodOf reports whether fn is a method value, such as db.BeginTx, of a
// receiver such as "(*DB)".
func isMethodOf(fn any, receiver string) bool {
	name := runtime.FuncForPC(reflect.ValueOf(fn).Pointer()).Name()
	return strings.HasSuffix(name, "-fm") && strings.Contains(name, receiver) // not a closure inside a method
}

func isNilPointer(x any) bool {
	v := reflect.ValueOf(x)
	return v.Kind() == reflect.Pointer && v.IsNil()
}
