package catalogue

import (
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/check"
)

func families() []check.Check { return family.Checks() }
