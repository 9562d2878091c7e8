// Package architecture holds the tests that keep conform's parts apart. It has no code of its own.
package architecture
