<confirmation payment="p1"/>
