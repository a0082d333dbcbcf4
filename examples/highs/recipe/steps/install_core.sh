find build -name libhighs.a -exec cp {} "${PREFIX}/lib/" \;
