package drivers

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
)

// Working reports whether a thread of the driver is running, or waiting for a processor. A driver can answer pings on
// one thread while a busy machine starves the thread that does the work. It is false on a system without Linux's /proc.
func (p *Process) Working() bool {
	if p.family == nil {
		p.family = descendants(strconv.Itoa(p.pid))
	}
	for _, pid := range p.family {
		threads, _ := os.ReadDir(filepath.Join("/proc", pid, "task"))
		for _, thread := range threads {
			if state, _ := status(filepath.Join("/proc", pid, "task", thread.Name())); state == "R" {
				return true
			}
		}
	}
	return false
}

// descendants includes the process itself, which may be only a wrapper such as "go run".
func descendants(pid string) []string {
	children := map[string][]string{}
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range all {
		_, parent := status(dir)
		children[parent] = append(children[parent], filepath.Base(dir))
	}
	family := []string{pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	return family
}

// status reads the two fields that follow the program's name, which may hold any character.
func status(dir string) (state, parent string) {
	stat, _ := os.ReadFile(filepath.Join(dir, "stat"))
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) >= 2 {
		return string(fields[0]), string(fields[1])
	}
	return "", ""
}
