cp build/lib.*/torch/lib/* $PREFIX/lib
cp "$RECIPE_DIR/activate.sh" $PREFIX/etc
