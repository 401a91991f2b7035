//go:build !linux

package source

import (
	"io/fs"
	"os"
	"runtime"
)

// notifiesOfFolders is false where watching a folder means keeping each of its files open.
const notifiesOfFolders = runtime.GOOS == "windows"

func changeTime(fs.FileInfo) int64 { return 0 }

func isOpenForWriting(*os.File) bool { return false }
