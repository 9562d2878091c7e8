package simulated

import "runtime/debug"

const module = "github.com/conform/conform"

// BuildVersion returns the module version that the Go toolchain stamped into the binary, or "devel" if there is none.
func BuildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	for _, m := range append(info.Deps, &info.Main) {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
