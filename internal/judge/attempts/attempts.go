// Package attempts decides how often a case runs on a real clock and what its attempts add up to, and cleans up after each.
package attempts
