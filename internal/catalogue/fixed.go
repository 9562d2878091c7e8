package catalogue

import "github.com/conform/conform/internal/check"

func fixedCases() []check.Check { return nil }
