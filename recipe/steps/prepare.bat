rem With .gitmodules there, the build insists on every submodule, and the release archive leaves some out.
if exist .gitmodules del .gitmodules
