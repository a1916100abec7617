// Package reply builds the JSON and the errors that Proxmox answers with.
package reply

func Bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// SetText adds a key unless its value is empty.
func SetText(o Object, key, value string) {
	if value != "" {
		o[key] = value
	}
}

func TextOrNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// Object is a JSON object of a reply. Proxmox adds, omits and retypes keys case by case.
type Object = map[string]any

// Page is a reply that carries "total" beside "data".
type Page struct {
	Data  any
	Total int
}

const HiddenPassword = "**********"
