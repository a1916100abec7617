package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// The CLI starts this command in place of a provider. With these variables set it runs the real
// one, and appends what that used to a file: only a process's parent is told.
const (
	meteredVariable  = "BENCH_METERED"
	readingsVariable = "BENCH_READINGS"
)

func meterIfAsked() {
	if binary := os.Getenv(meteredVariable); binary != "" {
		if err := meter(binary, os.Getenv(readingsVariable)); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
}

func meter(binary, readings string) error {
	file, err := os.OpenFile(readings, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := fmt.Fprintln(file, "started"); err != nil {
		return err
	}
	cmd := exec.Command(binary)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	_, err = fmt.Fprintln(file, int64(cpuTime(cmd.ProcessState)), peak)
	return err
}

// cpuTime includes the children that the process waited for.
func cpuTime(p *os.ProcessState) time.Duration { return p.UserTime() + p.SystemTime() }

// total adds up the CPU time of the provider processes of one command, and finds the largest's memory.
func total(readings string) (cpu time.Duration, peakBytes int64, err error) {
	unfinished := 0
	for line := range strings.Lines(readings) {
		if line == "started\n" {
			unfinished++
			continue
		}
		var used time.Duration
		var peak int64
		if _, err := fmt.Sscan(line, &used, &peak); err != nil {
			return 0, 0, err
		}
		cpu, peakBytes, unfinished = cpu+used, max(peakBytes, peak), unfinished-1
	}
	if unfinished > 0 || peakBytes == 0 {
		return 0, 0, errors.New("a provider process ended without a reading")
	}
	return cpu, peakBytes, nil
}
