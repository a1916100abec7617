package hclvalue

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform-provider-pve/internal/base/input"
)

// Decode converts as Terraform does, and returns every fault. What is at fault reads as unknown, so
// that no second fault follows from it. No fault quotes a value, which may be a secret.
func Decode[T any](value tftypes.Value) (decoded T, faults input.Faults) {
	d := decoder{}
	d.decode("", value, reflect.ValueOf(&decoded).Elem())
	return decoded, d.faults
}

type decoder struct {
	faults input.Faults
	// example is that of the field being decoded.
	example string
}

// decode tells whether the target holds the whole value. If not, the nearest input.Value around it is unknown.
func (d *decoder) decode(path string, value tftypes.Value, target reflect.Value) bool {
	if isOptional(target.Type()) {
		if !value.IsNull() {
			target.FieldByName("Set").SetBool(true)
			if !d.decode(path, value, target.Field(0)) {
				setUnknown(target)
			}
		}
		return true
	}
	switch {
	case !value.IsKnown():
		return false
	case value.IsNull():
		d.faults.Add(path, "It is null. Give it a value, or leave it out.")
		return false
	}
	switch target.Kind() {
	case reflect.Struct:
		return d.object(path, value, target)
	case reflect.Map:
		return d.entries(path, value, target)
	case reflect.Slice:
		return d.list(path, value, target)
	default:
		return d.primitive(path, value, target)
	}
}

// setUnknown goes on into an object's fields, so that each can be used without a look at the object.
func setUnknown(target reflect.Value) {
	target.SetZero()
	if isOptional(target.Type()) {
		target.FieldByName("Set").SetBool(true)
		target.FieldByName("Unknown").SetBool(true)
		target = target.Field(0)
	}
	if target.Kind() == reflect.Struct {
		for _, f := range Fields(target.Type()) {
			setUnknown(target.FieldByIndex(f.index))
		}
	}
}

func (d *decoder) object(path string, value tftypes.Value, target reflect.Value) (whole bool) {
	var given map[string]tftypes.Value
	fields := Fields(target.Type())
	if value.As(&given) != nil {
		d.faults.Add(path, "Write an object, as in { %s = … }.", fields[0].Key)
		return false
	}
	var meant []string
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Key == key }) {
			meant = append(meant, d.unknownKey(path, key, fields))
		}
	}
	whole = true
	for _, f := range fields {
		field := target.FieldByIndex(f.index)
		switch value, found := given[f.Key]; {
		case found && !value.IsNull():
			d.example = f.example
			whole = d.decode(input.Path(path, f.Key), value, field) && whole
		case slices.Contains(meant, f.Key):
			setUnknown(field)
		case f.Required:
			d.faults.Add(input.Path(path, f.Key), "It is required. Set it.")
			setUnknown(field)
		}
	}
	return whole
}

// unknownKey returns the key that it has suggested.
func (d *decoder) unknownKey(path, key string, fields []Field) string {
	var keys []string
	var alias, nested string
	for _, f := range fields {
		keys = append(keys, f.Key)
		if slices.Contains(f.aka, key) {
			alias = f.Key
		}
		if inner := Inner(f.Type); inner.Kind() == reflect.Struct && slices.ContainsFunc(Fields(inner), func(f Field) bool { return f.Key == key }) {
			nested = cmp.Or(nested, input.Path(f.Key, key))
		}
	}
	meant := cmp.Or(alias, nested, input.Suggest(key, keys))
	d.faults.AddUnknownKey(path, key, meant, keys)
	return meant
}

func (d *decoder) entries(path string, value tftypes.Value, target reflect.Value) (whole bool) {
	var given map[string]tftypes.Value
	if value.As(&given) != nil {
		d.faults.Add(path, "Write a map, as in { NAME = … }.")
		return false
	}
	whole = true
	target.Set(reflect.MakeMap(target.Type()))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		entry := reflect.New(target.Type().Elem()).Elem()
		if !d.decode(input.Path(path, key), given[key], entry) {
			// The keys stay known where the entry can say for itself that it is not.
			setUnknown(entry)
			whole = whole && entry.Kind() == reflect.Struct
		}
		target.SetMapIndex(reflect.ValueOf(key), entry)
	}
	return whole
}

func (d *decoder) list(path string, value tftypes.Value, target reflect.Value) (whole bool) {
	var given []tftypes.Value
	if value.As(&given) != nil {
		d.faults.Add(path, "Write a list, in square brackets.")
		return false
	}
	whole = true
	target.Set(reflect.MakeSlice(target.Type(), len(given), len(given)))
	for i, element := range given {
		whole = d.decode(fmt.Sprintf("%s[%d]", path, i), element, target.Index(i)) && whole
	}
	if set, ok := target.Addr().Interface().(*input.Set); ok {
		slices.Sort(*set)
		*set = slices.Compact(*set)
	}
	return whole
}

func (d *decoder) primitive(path string, value tftypes.Value, target reflect.Value) bool {
	text, ok := primitiveText(value)
	number, err := strconv.ParseFloat(text, 64)
	isNumber := ok && err == nil && math.Abs(number) < 1<<53
	switch kind := target.Kind(); {
	case kind == reflect.String && ok:
		target.SetString(text)
	case kind == reflect.Bool && (text == "true" || text == "false"):
		target.SetBool(text == "true")
	case kind == reflect.Float64 && isNumber:
		target.SetFloat(number)
	case kind == reflect.Int && isNumber && number == math.Trunc(number):
		target.SetInt(int64(number))
	case d.example != "":
		d.faults.Add(path, "Write %s, as in %q.", wanted[kind], d.example)
		return false
	default:
		d.faults.Add(path, "Write %s.", wanted[kind])
		return false
	}
	return true
}

var wanted = map[reflect.Kind]string{
	reflect.String: "one text, in quotes", reflect.Bool: "true or false", reflect.Float64: "a number, with no unit", reflect.Int: "a whole number, with no unit",
}

func primitiveText(value tftypes.Value) (text string, ok bool) {
	var number big.Float
	var flag bool
	switch {
	case value.As(&text) == nil:
		return text, true
	case value.As(&number) == nil:
		return strings.TrimPrefix(number.Text('f', -1), "+"), true
	case value.As(&flag) == nil:
		return strconv.FormatBool(flag), true
	}
	return "", false
}

// Members returns the attributes of an object or the entries of a map, and nil for any other value.
func Members(value tftypes.Value) (all map[string]tftypes.Value) {
	if value.IsNull() || value.As(&all) != nil {
		return nil
	}
	return all
}
