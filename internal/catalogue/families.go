package catalogue

import "github.com/conform/conform/internal/check"

func families() []check.Check { return nil }
