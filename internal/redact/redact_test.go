package redact_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/retry/retry/internal/redact"
)

func TestURLsLoseTheirPasswordAndQuery(t *testing.T) {
	for text, want := range map[string]string{
		`Get "https://host/a?sig=S&b=S": EOF`:                        `Get "https://host/a?xxxxx": EOF`,
		`Get "https://host/a b?q=S S\"S&sig=S": EOF`:                 `Get "https://host/a b?xxxxx": EOF`,
		`bad Location header "/a?sig=S": parse "/a?sig=S": oops`:     `bad Location header "/a?xxxxx": parse "/a?xxxxx": oops`,
		`fetch HTTPS://host?sig=S: reset`:                            `fetch HTTPS://host?xxxxx: reset`,
		`(see https://a/?k=S), then s3://b/c?k=S`:                    `(see https://a/?xxxxx), then s3://b/c?xxxxx`,
		`dial postgres://me:S@S@db:5432/x?password=S`:                `dial postgres://me:xxxxx@db:5432/x?xxxxx`,
		`parse "pg://me:S/S?S#S@db/x": invalid port ":S" after host`: `parse "pg://me:xxxxx@db/x": invalid port ":xxxxx" after host`,
		`pg://me:1234@db/x?user=a@b&sig=S`:                           `pg://me:xxxxx@db/x?xxxxx`,
		`https://host:443/x?user=a@b&sig=S`:                          `https://host:443/x?xxxxx`,
		`redis://:S@[::1]:6379 is down`:                              `redis://:xxxxx@[::1]:6379 is down`,
		"one https://a/?k=S\ntwo https://b/?k=S":                     "one https://a/?xxxxx\ntwo https://b/?xxxxx",
	} {
		assert.Equal(t, want, redact.URLs(text))
		assert.Equal(t, want, redact.URLs(want), "a second pass changes nothing")
	}
}

func TestOtherTextStaysAsItIs(t *testing.T) {
	for _, text := range []string{
		"", "is it up? no", `query "SELECT 1 WHERE a = ?" failed`, "mail me@example.com: 550",
		`Get "http://host:8080/users/@me": EOF`, "http://[::1]:80/a@b", "did you mean https://host/a?",
	} {
		assert.Equal(t, text, redact.URLs(text))
	}
}
