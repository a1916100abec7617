package hostshell

import (
	"fmt"
	"io"
)

// Call is one command that a client asked a host to run.
type Call struct {
	Host string
	// Line is the command as sent, quotes and all.
	Line string
	// Args are the words after the program, without their quotes.
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Command emulates a program, and returns its exit status.
type Command func(Call) uint32

// Handle makes every host answer command lines whose first word is program.
func (f *Fleet) Handle(program string, command Command) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.commands[program] = command
}

func (f *Fleet) run(call Call) uint32 {
	words, err := splitWords(call.Line)
	if err != nil {
		fmt.Fprintf(call.Stderr, "pvesim: %v\n", err)
		return 2
	}
	if len(words) == 0 {
		return 0
	}
	program := words[0]
	call.Args = words[1:]
	f.mu.Lock()
	command := f.commands[program]
	f.mu.Unlock()
	if command == nil {
		fmt.Fprintf(call.Stderr, "pvesim: %s: command not found\n", program)
		return 127
	}
	return command(call)
}
