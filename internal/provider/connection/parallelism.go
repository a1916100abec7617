package connection

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// cliArguments returns the command line of the CLI that started the provider, on systems that have /proc.
func cliArguments() []string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", os.Getppid()))
	return strings.Split(string(line), "\x00")
}

// parallelism returns the CLI's -parallelism, which the plugin protocol does not carry, or 0 if it is not set.
func parallelism(env Environment, arguments []string) (slots int) {
	command := "apply"
	if slices.Contains(arguments, "destroy") {
		command = "destroy"
	}
	// The CLI puts them in this order, and the last one counts.
	arguments = slices.Concat(strings.Fields(env("TF_CLI_ARGS_"+command)), strings.Fields(env("TF_CLI_ARGS")), arguments)
	for i, argument := range arguments {
		flag, value, joined := strings.Cut(argument, "=")
		if !joined && i+1 < len(arguments) {
			value = arguments[i+1]
		}
		if n, err := strconv.Atoi(strings.Trim(value, `"'`)); err == nil && n > 0 && (flag == "-parallelism" || flag == "--parallelism") {
			slots = n
		}
	}
	return slots
}
