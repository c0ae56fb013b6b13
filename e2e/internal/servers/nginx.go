package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// An NginxServer is a running nginx.
type NginxServer struct {
	*process
	Addr string // host:port
	Root string // the folder whose files it serves
}

// nginxConfig keeps all that nginx writes inside its prefix, and runs it as one
// process.
const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
	access_log off;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	%s
	server {
		listen %s;
		root .;
		%s
	}
}
`

// Nginx starts an nginx with the given directives in its http block and in its
// one server block.
func Nginx(tb testing.TB, http, server string) *NginxServer {
	tb.Helper()
	nginx := program(tb, "nginx", "nginx", "/usr/sbin")
	s := &NginxServer{Addr: loopback(freePort(tb)), Root: tempDir(tb)}
	config := filepath.Join(s.Root, "nginx.conf")
	require.NoError(tb, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, http, s.Addr, server), 0o600))
	handOver(tb, config)
	s.process = start(tb, s.Root, syscall.SIGTERM, listening(s.Addr), nginx, "-p", s.Root, "-c", config)
	return s
}

// Put writes a file under Root, replacing any of that name at once, and returns
// its path.
func (s *NginxServer) Put(name string, content []byte) string {
	s.tb.Helper()
	path := filepath.Join(s.Root, name)
	require.NoError(s.tb, os.WriteFile(path+".new", content, 0o600))
	handOver(s.tb, path+".new")
	require.NoError(s.tb, os.Rename(path+".new", path))
	return path
}
