package catalogue

import (
	"github.com/conform/conform/internal/check"
	"github.com/conform/conform/internal/scenario/family"
)

func families() []check.Check { return family.Checks() }
