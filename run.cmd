@echo off
rem Run a command in the project's environment, setting up whatever is missing first.
rem   run codejury review      run pytest
setlocal
set "enough=import sys; sys.exit(sys.version_info < (3, 11))"

set python="%~dp0.venv\Scripts\python.exe"
%python% -I -S -c "%enough%" >nul 2>&1 && goto found
set python=py -3
%python% -I -S -c "%enough%" >nul 2>&1 && goto found
set python=python
%python% -I -S -c "%enough%" >nul 2>&1 && goto found
echo run: CodeJury needs Python 3.11 or later on PATH. 1>&2
exit /b 2

:found
%python% -I "%~dp0scripts\bootstrap.py" %*
exit /b %errorlevel%
